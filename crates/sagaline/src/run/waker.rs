use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::task::{Wake, Waker};

use futures_util::task::AtomicWaker;

const POLLING: u8 = 1;
const WOKEN: u8 = 2;

thread_local! {
    static POLLING_HERE: Cell<*const RunWaker> = const { Cell::new(std::ptr::null()) };
}

/// Stands between a body and its task, so that the driver can tell a body that is blocked from one that has
/// more to do, and hands over records only when it is blocked.
#[derive(Default)]
pub(super) struct RunWaker {
    flags: AtomicU8,
    task: AtomicWaker,
}

impl RunWaker {
    /// From here to `end_poll`, a wake-up is only noted.
    pub fn begin_poll(&self, task: &Waker) {
        POLLING_HERE.set(self);
        self.task.register(task);
        self.flags.store(POLLING, SeqCst);
    }

    pub fn take_woken(&self) -> bool {
        self.flags.fetch_and(!WOKEN, SeqCst) & WOKEN != 0
    }

    pub fn is_woken(&self) -> bool {
        self.flags.load(SeqCst) & WOKEN != 0
    }

    pub fn end_poll(&self) {
        POLLING_HERE.set(std::ptr::null());
        if self.flags.swap(0, SeqCst) & WOKEN != 0 {
            self.task.wake();
        }
    }

    pub fn rouse(&self) {
        if self.flags.fetch_or(WOKEN, SeqCst) == 0 {
            self.task.wake();
        }
    }

    pub fn is_polling_here(&self) -> bool {
        std::ptr::eq(POLLING_HERE.get(), self)
    }
}

impl Wake for RunWaker {
    fn wake(self: Arc<Self>) {
        self.rouse();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.rouse();
    }
}
