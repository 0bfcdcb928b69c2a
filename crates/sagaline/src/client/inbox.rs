//! Carries out what applications have put in the inbox, as the calls that the rows stand for.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};

use super::messages::Draft;
use super::submit::{Entry, Options, Verb};
use super::{CallError, CallErrorKind, Client, PublishCall, RunHandle};
use crate::journal::{Address, Failure, Json, Letter, Plain, RunId};
use crate::store::{DEFAULT_TENANT, Guard, StoreError, Submission, Write};
use crate::worker::Worker;

/// The inner error is the submission's own. The outer one is the engine's, and leaves it for another try.
type Tried<T> = Result<Result<T, CallError>, CallError>;

impl Client {
    /// Says whether there was any.
    pub(crate) async fn empty_inbox(worker: &Arc<Worker>) -> Result<bool, CallError> {
        let rows = worker.env.store.inbox(worker.sagas()).await?;
        let mut outcome = Ok(!rows.is_empty());
        // A message may be for a run that an earlier row starts, so only rows of one kind go together.
        for rows in rows.chunk_by(|one, next| one.kind == next.kind) {
            let ready = try_join_all(rows.iter().map(|row| prepare(worker, row))).await?;
            let done = rows.iter().zip(ready).map(|(row, ready)| settle(worker, row.number, ready));
            if let Some(trouble) = join_all(done).await.into_iter().find_map(Result::err) {
                // Events that only another worker can route hold up no start or message.
                if Verb::of(&rows[0].kind) != Some(Verb::Publish) {
                    return Err(trouble);
                }
                outcome = Err(trouble);
            }
        }
        outcome
    }
}

/// All reading is done here, so that the writes then go out in the order of their rows.
async fn prepare(worker: &Arc<Worker>, row: &Submission) -> Tried<(Client, Entry)> {
    let mut entry = match parse(row, worker.env.limits.value_bytes) {
        Ok(entry) => entry,
        Err(problem) => return Ok(Err(CallError::invalid(problem))),
    };
    let client = Client::inside(worker.clone(), entry.tenant.as_deref().unwrap_or(DEFAULT_TENANT).to_owned());
    let found = match (entry.verb, entry.run, &entry.saga, &entry.key) {
        (Verb::Send, Some(run), ..) if entry.tenant.is_some() => client.info(run).await.map(|_| Some(run)),
        (Verb::Send, None, Some(saga), Some(key)) => client.find_by_key(saga, key.clone()).await.map(Some),
        _ => Ok(entry.run),
    };
    match sorted(found)? {
        Ok(run) => entry.run = run,
        Err(problem) => return Ok(Err(problem)),
    }
    let guard = Guard::Submission { number: row.number, run: None, error: None, field: None, deduplicated: false };
    Ok(Ok((client.guarded_by(guard), entry)))
}

async fn settle(worker: &Worker, number: i64, ready: Result<(Client, Entry), CallError>) -> Result<(), CallError> {
    let outcome = match ready {
        // The application's types and hooks run here.
        Ok((client, entry)) => match AssertUnwindSafe(carry_out(client, entry)).catch_unwind().await {
            Ok(outcome) => sorted(outcome)?,
            Err(panic) => Err(CallError::invalid(format!("checking it {}", Failure::panicked(&*panic)))),
        },
        Err(problem) => Err(problem),
    };
    let guard = match outcome {
        // The write has marked its row done.
        Ok(Carried { is_new: true, .. }) => return Ok(()),
        Ok(Carried { run, .. }) => Guard::Submission { number, run, error: None, field: None, deduplicated: true },
        Err(problem) => {
            tracing::error!(number, "a row of the inbox is rejected; its `error` says why");
            let run = problem.run_id().filter(|_| problem.kind() == CallErrorKind::KeyConflict);
            let field = problem.invalid_input().map(|invalid| invalid.path().to_owned());
            Guard::Submission { number, run, error: Some(problem.to_string()), field, deduplicated: false }
        }
    };
    worker.env.committer.write(Write::Guarded(guard, None)).await?;
    Ok(())
}

struct Carried {
    run: Option<RunId>,
    is_new: bool,
}

async fn carry_out(client: Client, entry: Entry) -> Result<Carried, CallError> {
    let Entry { verb, saga, key, run, name, payload, options, .. } = entry;
    let needs = |what| CallError::invalid(format!("a row of the kind `{}` needs {what}", verb.word()));
    match verb {
        Verb::Start => {
            let mut start = client.start_as_written(&saga.ok_or_else(|| needs("a `saga`"))?, payload);
            let about = &mut start.request.about;
            (about.actor, about.metadata, about.priority) = (options.actor, options.metadata, options.priority);
            about.key = key.or(about.key.take());
            let run = options.not_before.into_iter().fold(start, |start, time| start.at(time.into())).await?;
            Ok(Carried { run: Some(run.id), is_new: !run.deduplicated })
        }
        Verb::Send => {
            let run = RunHandle::<Json>::new(client, run.ok_or_else(|| needs("a `run`, or a `saga` and a `key`"))?);
            let name = name.ok_or_else(|| needs("a channel's `name`"))?;
            let to = Address::checked(&name, options.channel_key.map(Into::into), &run.client.worker().env.limits);
            let letter = Letter {
                to: to.map_err(CallError::invalid)?,
                value: payload,
                sent_at: None,
                if_waiting: options.if_waiting,
            };
            let is_new = run.deliver(Draft(Ok(letter)).seal(&run.client, run.id, options.message_id)?).await?;
            Ok(Carried { run: Some(run.id), is_new })
        }
        Verb::Publish => {
            let client = client.with(|caller| (caller.actor, caller.metadata) = (options.actor, options.metadata));
            let publish = client.publish(name.ok_or_else(|| needs("an event type as its `name`"))?, &payload);
            Ok(Carried { run: None, is_new: key.into_iter().fold(publish, PublishCall::id).store().await?.1 })
        }
    }
}

fn sorted<T>(result: Result<T, CallError>) -> Tried<T> {
    match result {
        Err(error) if error.engine_trouble().is_some_and(|trouble| !matches!(trouble, StoreError::Refused(_))) => {
            Err(error)
        }
        result => Ok(result),
    }
}

fn parse(row: &Submission, value_bytes: usize) -> Result<Entry, String> {
    fn wrong(column: &str, problem: impl std::fmt::Display) -> String {
        format!("its `{column}` is invalid: {}", Plain(&problem.to_string()))
    }
    let text = |column, bytes: &Option<Vec<u8>>| {
        bytes.clone().map(String::from_utf8).transpose().map_err(|error| wrong(column, error))
    };
    // A file that an editor on Windows saved may start with a byte-order mark.
    let json =
        |column, bytes| text(column, bytes).map(|text| text.map(|text| text.trim_start_matches('\u{feff}').to_owned()));
    let kind = text("kind", &row.kind)?.unwrap_or_default();
    let payload = json("payload", &row.payload)?.unwrap_or_default();
    let payload = Json::check_size(&payload, value_bytes).and_then(|()| Json::parse(&payload));
    let options = json("options", &row.options)?.map(|options| Json::parse::<Options>(&options)).transpose();
    Ok(Entry {
        verb: Verb::of(&row.kind).ok_or_else(|| wrong("kind", &kind))?,
        tenant: text("tenant", &row.tenant)?,
        saga: text("saga", &row.saga)?,
        key: text("key", &row.key)?,
        run: text("run", &row.run)?.map(|run| run.parse()).transpose().map_err(|error| wrong("run", error))?,
        name: text("name", &row.name)?,
        payload: payload.map_err(|problem| wrong("payload", problem))?,
        options: options.map_err(|problem| wrong("options", problem))?.unwrap_or_default(),
    })
}
