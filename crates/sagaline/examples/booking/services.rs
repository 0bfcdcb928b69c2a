//! Stand-ins for the outside world. They say what they are asked to do.

use std::sync::atomic::{AtomicBool, Ordering};

use sagaline::{Error, Result};
use serde::{Deserialize, Serialize};

pub const HANGING: &str = "no reply yet";
pub const RISKY_CUSTOMER: u32 = 13;

pub struct App {
    pub seats: Seats,
    pub customers: Customers,
    pub cards: Cards,
}

impl App {
    pub fn new() -> Self {
        Self { seats: Seats, customers: Customers, cards: Cards { busy: true.into(), hangs: false } }
    }

    pub fn with_a_bank_that_hangs() -> Self {
        Self { seats: Seats, customers: Customers, cards: Cards { busy: false.into(), hangs: true } }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Seat {
    pub id: String,
    pub cents: u32,
}

pub struct Seats;

impl Seats {
    pub async fn reserve(&self, seat: &str) -> Result<Seat> {
        println!("   seats: reserve {seat}");
        Ok(Seat { id: seat.to_owned(), cents: 4_200 })
    }

    pub async fn release(&self, seat: &str) -> Result<()> {
        println!("   seats: release {seat}");
        Ok(())
    }
}

pub struct Customers;

impl Customers {
    pub async fn name(&self, customer: u32) -> Result<String> {
        Ok(format!("customer {customer}"))
    }

    pub async fn risk(&self, customer: u32) -> Result<u8> {
        Ok(if customer == RISKY_CUSTOMER { 95 } else { 10 })
    }
}

pub struct Cards {
    busy: AtomicBool,
    hangs: bool,
}

impl Cards {
    pub async fn charge(&self, card: &str, cents: u32, key: &str) -> Result<String> {
        let say = |outcome| println!("   cards: charge {cents} under key {key}: {outcome}");
        if self.hangs {
            say(HANGING);
            std::future::pending().await
        } else if card == "expired" {
            say("declined");
            Err(Error::permanent("the card has expired"))
        } else if self.busy.swap(false, Ordering::Relaxed) {
            say("busy");
            Err(Error::retryable("the bank is busy"))
        } else {
            say("paid");
            Ok(format!("ch_{}", &key[..8]))
        }
    }

    pub async fn refund(&self, charge: &str) -> Result<()> {
        println!("   cards: refund {charge}");
        Ok(())
    }

    pub async fn void(&self, key: &str) -> Result<()> {
        println!("   cards: void whatever was charged under key {key}");
        Ok(())
    }
}
