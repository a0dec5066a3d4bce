impl Store {
    fn put(&mut self, cx: &mut Context<Self>, call: Call, entry: Entry) {
        if cx.disk().iter().any(|old| old.id == entry.id) {
            cx.note(|| format!("has {} already", entry.value));
            return cx.reply(call, KvOutput::Done);
        }
        self.waiting.push((cx.disk().len(), call));
        cx.note(|| format!("logs {}", entry.value));
        cx.write(entry);
        cx.sync_blocking();
        self.copy(cx);
    }
}
