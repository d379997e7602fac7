//! A number that grows whenever the list of sessions may have changed, so that a window can wait for that.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub(crate) struct ListVersion(watch::Sender<u64>);

impl ListVersion {
    pub fn get(&self) -> u64 {
        *self.0.borrow()
    }

    pub fn advance(&self) {
        self.0.send_modify(|version| *version += 1);
    }

    pub async fn changed_from(&self, known: u64) {
        let _ = self.0.subscribe().wait_for(|version| *version != known).await;
    }
}
