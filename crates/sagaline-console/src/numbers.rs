//! Counts, as the pages and the command line write them.

use std::fmt::Display;

/// With commas between its thousands.
pub fn count(number: impl Display) -> String {
    let digits = number.to_string().into_bytes();
    digits.rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// The count, and the words that agree with it: `1 run`, `1,200 runs`.
pub fn counted(number: impl Display, one: &str, many: &str) -> String {
    let number = count(number);
    format!("{number} {}", if number == "1" { one } else { many })
}
