//! `sagaline serve`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use sagaline::{Engine, Routes};

use crate::database::{Database, IfMissing};
use crate::door::Door;
use crate::input;

#[derive(clap::Args)]
#[command(
    after_help = "SAGALINE_TOKEN gives full access, and SAGALINE_READ_TOKEN lets its holder only look. Without the first,\na token is made up, and a link that logs you in is printed."
)]
pub struct Serve {
    /// Replace the stored routes with this file's
    #[arg(long, value_name = "FILE")]
    routes: Option<PathBuf>,
    /// Delete delivered events after a period, such as 30d
    #[arg(long, value_name = "PERIOD", value_parser = input::duration)]
    retain_events: Option<Duration>,
    /// A label on every page, such as production
    #[arg(long, env = "SAGALINE_ENVIRONMENT", value_name = "LABEL")]
    environment: Option<String>,
    #[command(flatten)]
    door: Door,
}

impl Serve {
    pub async fn run(self, database: &Database) -> Result<()> {
        let mut builder = Engine::builder(()).name("sagaline serve");
        if let Some(file) = self.routes {
            builder = builder.routes(Routes::from_file(file)?);
        }
        builder = self.retain_events.into_iter().fold(builder, |builder, period| builder.retain_events(period));
        let entrance = self.door.open().await?;
        let client = database.open(builder, database.location()?, IfMissing::Create).await?;
        entrance.serve(client, self.environment).await
    }
}
