impl Store {
    fn put(&mut self, cx: &mut Context<Self>, call: Call, entry: Entry) {
        let logged = cx.disk().iter().position(|old| old.id == entry.id);
        self.waiting.push((logged.unwrap_or(cx.disk().len()), call));
        if logged.is_none() {
            cx.note(|| format!("logs {}", entry.value));
            cx.write(entry);
            cx.sync_blocking();
        }
        self.copy(cx);
    }
}
