use super::*;

const SHOP: &str = r#"
const SHIP: Saga<(), ()> = Saga::new("ship");
async fn ship(mut cx: Cx<()>, (): ()) -> Result<()> {
    cx.emit_now("packing", &())?;
    cx.step("pack", |_| pack()).await
}
fn main() { Engine::builder(()).saga(SHIP, ship).handler("h", async |_, _| Ok(Instant::now())); }
"#;

#[test]
fn graph_draws_with_routes_and_check_fails_only_on_a_finding() {
    let desk = Desk::new();
    desk.write("shop.rs", SHOP);
    desk.write(
        "r.toml",
        "[[routes]]\ntype = 'order.paid'\ndestination = 's'\n[destinations.s]\ntype = 'saga'\nsaga = 'ship'",
    );
    desk.run("graph shop.rs --routes r.toml").exits(0, &["ship", "packing", "order.paid"]);
    desk.run("graph . --format svg").exits(0, &["<svg"]);
    desk.run("graph . --saga shop").exits(2, &["ship"]);
    assert_eq!(desk.run("check .").exits(0, &[]).out, "");
    desk.write("shop.rs", &SHOP.replace("&())", r#"&json!({ "at": [{ "t": std::time::SystemTime::now() }] }))"#));
    desk.run("check shop.rs").exits(1, &["shop.rs:4:", "cx.now()"]);
    assert!(
        serde_json::from_str::<Value>(&desk.run("check . --json").exits(1, &[]).out).unwrap()["findings"][0]
            .is_object()
    );
    desk.run("check nowhere").exits(2, &["nowhere"]);
}

#[test]
fn a_large_count_is_written_as_the_console_writes_it() {
    let desk = Desk::new();
    desk.write("shop.rs", &format!("async fn f(cx: sagaline::Cx<()>) {{\n{}}}", "Instant::now();\n".repeat(1_000)));
    desk.run("check shop.rs --json").exits(1, &["found 1,000 problems"]);
}
