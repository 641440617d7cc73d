//! Webhooks held back, so that a story can delay, repeat, reorder or lose them.

use benchbot::internals::fake_github::webhooks::{Delivery, Webhook};

use super::TestGitHub;

impl TestGitHub {
    /// Keeps back every webhook from now until [`Self::take_webhooks`].
    pub fn hold_webhooks(&self) {
        self.hub.state().deliveries.held.get_or_insert_default();
    }

    /// Stops holding, and hands over what was held. Any that is dropped is lost without a trace.
    pub fn take_webhooks(&self) -> Vec<Webhook> {
        self.hub.state().deliveries.held.take().unwrap_or_default()
    }

    /// Sends a webhook, for the first time or again. Returns the answer's status, or 0.
    pub async fn deliver(&self, webhook: &Webhook) -> u16 {
        let client = self.hub.courier.lock().await;
        self.hub.send(&client, webhook).await
    }

    /// Lists a webhook as having timed out, without sending it.
    pub fn fail_delivery(&self, webhook: &Webhook) {
        self.hub.state().record(webhook, 0);
    }

    /// Every attempt so far, oldest first.
    pub fn deliveries(&self) -> Vec<Delivery> {
        self.hub.state().deliveries.log.clone()
    }

    /// Waits for the webhooks that the App's own calls have caused.
    pub async fn flush(&self) {
        self.hub.flush().await;
    }
}
