fn twin(cx: sagaline::Cx<()>) -> sagaline::Cx<()> {
    Clone::clone(&cx)
}

fn main() {
    let _ = twin;
}
