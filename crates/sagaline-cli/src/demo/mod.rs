//! `sagaline demo`: a travel shop whose customers, suppliers and partner are all made up.

mod customers;
mod sagas;
mod suppliers;

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use sagaline::store::{Sqlite, SqliteOptions, Store};
use sagaline::{
    CatchUp, Condition, Delivery, Destination, Engine, Filter, Handled, Plain, Retry, Route, Routes, Schedule, Status,
};

use crate::database::{Database, IfMissing};
use crate::door::Door;
use crate::output::{counted, line};
use sagas::{BOOK, Booked, POINTS, REPORT};

const SECRET: &str = "TRAVEL_DEMO_PARTNER_SECRET";
const DAY: Duration = Duration::from_secs(86_400);

#[derive(clap::Args)]
pub struct Demo {
    /// Its own SQLite file. It pays no heed to --db or SAGALINE_DB, so it never touches a real store
    #[arg(default_value = "sagaline-demo.db")]
    file: String,
    #[command(flatten)]
    door: Door,
}

impl Demo {
    pub async fn run(self, database: &Database) -> Result<()> {
        ensure!(
            is_ours(&self.file).await,
            "`{}` is not the demo's own file; name a new one",
            Plain(self.file.split("://").next().unwrap_or_default())
        );
        let (entrance, started) = (self.door.open().await?, SystemTime::now());
        let builder = Engine::builder(())
            .name("travel shop")
            .saga(BOOK, sagas::book)
            .saga(POINTS, sagas::award_points)
            .saga(REPORT, sagas::report)
            .schedule(Schedule::new("sales report", "* * * * *", "UTC", CatchUp::Skip), REPORT, |_| ())
            .handler("email", async |_, booked: Delivery<Booked>| {
                Ok(if booked.payload.wants_email { Handled::Complete } else { Handled::Ignored })
            })
            .routes(routes(&suppliers::flaky_partner().await?)?)
            .secret(SECRET, format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>())))
            .retain(Status::Completed, DAY)
            .retain_events(DAY);
        let client = database.open(builder, &self.file, IfMissing::Create).await?;

        line(format_args!("A travel shop is taking bookings, and keeps them in {}.", self.file))?;
        let unfinished = vec![Status::Queued, Status::Running, Status::Parked];
        let left = Filter { statuses: unfinished, created_before: Some(started), limit: 1_000, ..Filter::default() };
        match client.list(left).await?.runs.len() {
            0 => line(format_args!(
                "Stop it hard with `kill -9 {}`, and start it again: no booking is lost or made twice.",
                std::process::id()
            ))?,
            count => line(format_args!(
                "The last process left {} unfinished. They go on from where they were.",
                counted(count, "run", "runs")
            ))?,
        }
        tokio::select! {
            served = entrance.serve(client.clone(), Some("demo".into())) => served,
            stopped = customers::keep_booking(&client) => stopped,
        }
    }
}

/// The demo replaces a store's routes and prunes it, so it takes only one that it has made.
async fn is_ours(file: &str) -> bool {
    if file.contains("://") || !std::path::Path::new(file).exists() {
        return !file.contains("://");
    }
    let routes =
        async { Sqlite::open(file, SqliteOptions { migrate: false, ..Default::default() }).await?.routes().await };
    routes.await.is_ok_and(|routes| routes.document.contains(SECRET))
}

fn routes(partner: &str) -> Result<Routes> {
    let routes = Routes::builder()
        .route(Route::new("trip.booked", "email"))
        .route(
            Route::new("trip.*", "partner")
                .retry(Retry::exponential(Duration::from_secs(1)).cap(Duration::from_secs(30)).attempts(3)),
        )
        .route(Route::new("trip.booked", "loyalty").when(Condition::gte("$.euros", 800)))
        .destination("partner", Destination::webhook(partner, SECRET))
        .destination("loyalty", Destination::saga(POINTS).with("key", "$.reference"));
    Ok(routes.build()?)
}
