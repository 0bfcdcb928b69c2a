//! Filters and paging.

use super::*;
use crate::journal::Status;
use crate::store::Filter;

pub async fn filters_match_and_pages_cover_every_run_once(open: &impl Open) {
    let mut worker = Hand::join(open).await;
    let labels =
        |pairs: &[(&str, &str)]| pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let parent = Some(new_id());
    let failed = || Some(Change::Close(Status::Failed));
    let runs = [
        (about(Some("k")), failed()),
        (about(Some("k")), Some(Change::Close(Status::Completed))),
        (NewRun { tenant: "acme".into(), actor: Some("ann".into()), parent, ..about(Some("k")) }, None),
        (NewRun { saga: "other".into(), metadata: labels(&[("a.\"b", "1"), ("c", "%")]), ..about(None) }, failed()),
        (NewRun { metadata: labels(&[("a.\"b", "1"), ("c", "2")]), ..about(None) }, Some(Change::Park(None))),
    ];
    let mut ids = Vec::new();
    for (about, change) in runs {
        ids.push(worker.open_run(about, change).await);
    }
    worker.write(Write::Dismiss { run: ids[0], note: "done".into() }).await;

    let (any, given) = (Filter::default, |text: &str| Some(text.to_owned()));
    let cases: [(Filter, &[usize]); 16] = [
        (any(), &[4, 3, 2, 1, 0]),
        (Filter { saga: given("other"), ..any() }, &[3]),
        (Filter { tenant: given("acme"), ..any() }, &[2]),
        (Filter { tenant: given("default"), key: given("k"), saga: given(SAGA), ..any() }, &[1, 0]),
        (Filter { key: given("k"), ..any() }, &[2, 1, 0]),
        (Filter { key: given("' OR 1 --"), ..any() }, &[]),
        (Filter { parent, ..any() }, &[2]),
        (Filter { actor: given("ann"), ..any() }, &[2]),
        (Filter { statuses: vec![Status::Failed, Status::Parked], ..any() }, &[4, 3, 0]),
        (Filter { statuses: vec![Status::Completed, Status::Running], ..any() }, &[2, 1]),
        (Filter { statuses: vec![Status::Failed], unresolved: true, ..any() }, &[3]),
        (Filter { metadata: labels(&[("a.\"b", "1")]), ..any() }, &[4, 3]),
        (Filter { metadata: labels(&[("a.\"b", "1"), ("c", "%")]), ..any() }, &[3]),
        (Filter { created_from: Some(SystemTime::now() + HOUR), ..any() }, &[]),
        (Filter { created_before: Some(long_ago(1)), ..any() }, &[]),
        (
            Filter { created_from: Some(long_ago(1)), created_before: Some(SystemTime::now() + HOUR), ..any() },
            &[4, 3, 2, 1, 0],
        ),
    ];
    for (filter, expected) in cases {
        let (mut found, mut after) = (Vec::new(), None);
        loop {
            let page = worker.store.list(Filter { limit: 2, after, ..filter.clone() }).await.unwrap();
            assert!(
                page.runs.len() == 2 || (page.runs.len() < 2 && page.next.is_none()),
                "only the last page is short"
            );
            found.extend(page.runs.iter().map(|run| run.id));
            after = page.next;
            if after.is_none() || found.len() > ids.len() {
                break;
            }
        }
        assert_eq!(found, expected.iter().map(|&index| ids[index]).collect::<Vec<_>>(), "{filter:?}");
    }
}
