//! Where a workload keeps its runs.

use std::path::PathBuf;

use anyhow::Result;
use sagaline::sqlx::{self, AssertSqlSafe, Connection, PgConnection};
use sagaline::store::{Postgres, PostgresOptions};
use sagaline::{Builder, Engine};

pub enum Place {
    File(PathBuf),
    Schema { url: String, schema: String },
}

impl Place {
    /// A place of its own beside the file, or on the server, that `store` names.
    pub fn new(store: &str) -> Self {
        let name = format!("bench_{}", std::process::id());
        match store.contains("://") {
            true => Self::Schema { url: store.to_owned(), schema: name },
            false => Self::File(PathBuf::from(store).with_added_extension(name)),
        }
    }

    pub fn kind(&self) -> &'static str {
        if matches!(self, Self::File(_)) { "sqlite" } else { "postgres" }
    }

    pub async fn open<A: Send + Sync + 'static>(&self, builder: Builder<A>) -> Result<Engine> {
        Ok(match self {
            Self::File(file) => builder.open(file).await?,
            Self::Schema { url, schema } => {
                let options = PostgresOptions { schema: schema.clone(), ..Default::default() };
                builder.open_store(Postgres::connect(url, options).await?).await?
            }
        })
    }

    pub async fn remove(&self) -> Result<()> {
        match self {
            Self::File(file) => {
                ["", "-wal", "-shm"]
                    .iter()
                    .for_each(|suffix| drop(std::fs::remove_file(format!("{}{suffix}", file.display()))));
            }
            Self::Schema { url, schema } => {
                let drop_it = AssertSqlSafe(format!("DROP SCHEMA IF EXISTS {schema} CASCADE"));
                sqlx::raw_sql(drop_it).execute(&mut PgConnection::connect(url).await?).await?;
            }
        }
        Ok(())
    }
}
