use std::sync::{Arc, Mutex};

use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::*;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn runs_and_attempts_have_spans_with_no_payloads() {
    const PAY: Saga<String, ()> = Saga::new("pay");
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_span_events(FmtSpan::NEW);
    // With one subscriber, `tracing` lets other tests' threads switch our spans off for good.
    let _second = tracing::Dispatch::new(tracing_subscriber::fmt().with_writer(std::io::sink).finish());
    let _guard = tracing::subscriber::set_default(subscriber.with_writer(move || writer.clone()).finish());

    let body = async |mut cx: Cx<World>, card: String| {
        cx.step("hold", async |_| Ok(card.clone())).undo(async |_, card, _| Err(Error::permanent(card))).await?;
        cx.step("charge", async |_| Err(Error::permanent(&card))).await
    };
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(PAY, body)).await;
    let id =
        engine.run(PAY, "secret".into()).key("secret").metadata("a", "secret").await.unwrap_err().run_id().unwrap();

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let run = format!(r#"run{{id={id} saga="pay" tenant="default"}}"#);
    let attempt = |step, role| format!(r#"{run}:attempt{{step="{step}" role="{role}" number=1}}"#);
    assert_says(&log, &[&attempt("charge", "step"), &attempt("hold", "undo"), "the run failed"]);
    assert!(!log.contains("secret"), "{log}");
}
