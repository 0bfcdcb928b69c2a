//! The types that a fork's branches give it: a tuple while they are added one by one, or a list.

use std::marker::PhantomData;

use indexmap::IndexMap;

use crate::journal::Outcome;
use crate::run::BranchOutput;

/// Branches' results by their names, in the order of their declaration or, for a quorum, of their success.
pub type ByName<T> = IndexMap<String, T>;

/// The shape of a fork whose branches were made from data, and all give a `T`.
pub struct List<T>(PhantomData<fn() -> T>);

type Ended = (String, Outcome<BranchOutput>);

/// What a fork of this shape gives.
pub trait Shape: 'static {
    type All: Send;
    type Settled: Send;

    fn all(ended: impl Iterator<Item = Ended>) -> Self::All;
    fn settled(ended: impl Iterator<Item = Ended>) -> Self::Settled;
}

/// The shape after one more branch.
#[diagnostic::on_unimplemented(
    message = "this fork cannot take another branch that gives `{T}`",
    note = "a fork has up to 12 branches with types of their own, or any number of one type from `each` or `branches`"
)]
pub trait Grow<T> {
    type Next;
}

/// A shape whose branches, if it has any, all give a `T`.
#[diagnostic::on_unimplemented(
    message = "the branches of this fork do not all give `{T}`",
    note = "a race, an open fork and a list of branches need one output type; an enum can hold several"
)]
pub trait Uniform<T> {}

pub(super) fn typed<T: 'static>((name, outcome): Ended) -> (String, Outcome<T>) {
    (name, outcome.map(|output| *output.downcast().expect("a branch's output has the branch's type")))
}

pub(super) fn successes<T: 'static>(ended: impl Iterator<Item = Ended>) -> ByName<T> {
    ended.map(typed).filter_map(|(name, outcome)| Some((name, outcome.ok()?))).collect()
}

impl<T: Send + 'static> Shape for List<T> {
    type All = ByName<T>;
    type Settled = ByName<Outcome<T>>;

    fn all(ended: impl Iterator<Item = Ended>) -> Self::All {
        successes(ended)
    }

    fn settled(ended: impl Iterator<Item = Ended>) -> Self::Settled {
        ended.map(typed).collect()
    }
}

impl<T> Grow<T> for List<T> {
    type Next = Self;
}

impl<T> Uniform<T> for List<T> {}

macro_rules! tuples {
    ($($have:ident)* ; $($next:ident $($rest:ident)*)?) => {
        #[allow(unused_mut, unused_variables, clippy::unused_unit, reason = "for the empty tuple")]
        impl<$($have: Send + 'static),*> Shape for ($($have,)*) {
            type All = ($($have,)*);
            type Settled = ($(Outcome<$have>,)*);

            fn all(mut ended: impl Iterator<Item = Ended>) -> Self::All {
                ($(ended.next().and_then(|ended| typed::<$have>(ended).1.ok()).expect("every branch has succeeded"),)*)
            }

            fn settled(mut ended: impl Iterator<Item = Ended>) -> Self::Settled {
                ($(typed::<$have>(ended.next().expect("every branch has ended")).1,)*)
            }
        }

        impl<T> Uniform<T> for ($(tuples!(@one T for $have),)*) {}

        tuples!(@grow $($have)* ; $($next $($rest)*)?);
    };
    (@one $type:ident for $each:ident) => { $type };
    (@grow $($have:ident)* ;) => {};
    (@grow $($have:ident)* ; $next:ident $($rest:ident)*) => {
        impl<$($have,)* $next> Grow<$next> for ($($have,)*) {
            type Next = ($($have,)* $next,);
        }

        tuples!($($have)* $next ; $($rest)*);
    };
}

tuples!(; A B C D E F G H I J K L);
