//! The outside world: it notes every call, and applies each key once.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use sagaline::{Attempt, Cx, Error, Result, Step};

use super::until;

pub type World = Arc<Effects>;

type Script = Box<dyn Fn() -> Behaviour + Send>;

#[derive(Default)]
pub struct Effects {
    /// Names and keys.
    calls: Mutex<Vec<(String, String)>>,
    next: Mutex<HashMap<String, VecDeque<Behaviour>>>,
    always: Mutex<HashMap<String, Script>>,
}

enum Behaviour {
    Fail(Error),
    Take(std::time::Duration),
    Panic,
}

impl Effects {
    /// Notes the call, and then does what the test has asked of it.
    pub async fn call(&self, name: &str, attempt: &Attempt) -> Result<String> {
        self.calls.lock().unwrap().push((name.to_owned(), attempt.key().to_owned()));
        let once = self.next.lock().unwrap().get_mut(name).and_then(VecDeque::pop_front);
        match once.or_else(|| self.always.lock().unwrap().get(name).map(|script| script())) {
            Some(Behaviour::Fail(error)) => return Err(error),
            Some(Behaviour::Take(time)) => tokio::time::sleep(time).await,
            Some(Behaviour::Panic) => std::panic::resume_unwind(Box::new("boom")),
            None => {}
        }
        Ok(name.to_owned())
    }

    pub fn fails_once(&self, name: &str, error: Error) {
        self.once(name, Behaviour::Fail(error));
    }

    pub fn takes_once(&self, name: &str, time: std::time::Duration) {
        self.once(name, Behaviour::Take(time));
    }

    pub fn hangs_once(&self, name: &str) {
        self.takes_once(name, super::DAY);
    }

    pub fn fails(&self, name: &str) {
        let message = format!("no {name}");
        self.always.lock().unwrap().insert(name.into(), Box::new(move || Behaviour::Fail(Error::retryable(&message))));
    }

    pub fn panics(&self, name: &str) {
        self.always.lock().unwrap().insert(name.into(), Box::new(|| Behaviour::Panic));
    }

    pub fn heal(&self) {
        self.always.lock().unwrap().clear();
    }

    fn once(&self, name: &str, behaviour: Behaviour) {
        self.next.lock().unwrap().entry(name.into()).or_default().push_back(behaviour);
    }

    pub fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().iter().map(|(name, _)| name.clone()).collect()
    }

    /// The calls, without those that repeat a key.
    pub fn effects(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.calls
            .lock()
            .unwrap()
            .iter()
            .filter(|(_, key)| seen.insert(key.clone()))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn keys(&self, name: &str) -> Vec<String> {
        self.calls.lock().unwrap().iter().filter(|(called, _)| called == name).map(|(_, key)| key.clone()).collect()
    }

    pub async fn until_called(&self, name: &str) {
        until(async || !self.keys(name).is_empty()).await;
    }
}

/// A step that calls `name`, and gives that name.
pub fn plain<'a>(cx: &'a mut Cx<World>, name: &str) -> Step<'a, World, String> {
    let (world, called) = (cx.app(), name.to_owned());
    cx.step(name, move |attempt| {
        let (world, called) = (world.clone(), called.clone());
        async move { world.call(&called, &attempt).await }
    })
}

/// The same, with an undo that calls `undo` and the step's output.
pub fn undoable<'a>(cx: &'a mut Cx<World>, name: &str) -> Step<'a, World, String> {
    plain(cx, name)
        .undo(|world, output, attempt| async move { world.call(&format!("undo {output}"), &attempt).await.map(drop) })
}

/// An undoable step after a sleep of this many milliseconds.
pub async fn after(mut cx: Cx<World>, (wait_ms, name): (u32, &str)) -> Result<String> {
    if wait_ms > 0 {
        cx.sleep("wait", wait_ms * super::MS).await?;
    }
    undoable(&mut cx, name).undo_unsure(async |_, _, _| Ok(())).await
}

/// For `Fork::each` and `after`.
pub fn timed(branches: &[(&'static str, u32)]) -> Vec<(&'static str, (u32, &'static str))> {
    branches.iter().map(|&(name, wait_ms)| (name, (wait_ms, name))).collect()
}
