//! A clock that moves only when a test moves it.

use std::time::Duration;

use benchbot::internals::clock::{Clock, after};
use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::sync::watch;

pub struct ManualClock(watch::Sender<Timestamp>);

impl Default for ManualClock {
    /// Starts at the present, in whole seconds like GitHub's times.
    fn default() -> Self {
        ManualClock::at(Timestamp::from_second(Timestamp::now().as_second()).unwrap())
    }
}

impl ManualClock {
    pub fn at(start: Timestamp) -> Self {
        ManualClock(watch::Sender::new(start))
    }

    pub fn advance(&self, span: Duration) {
        self.0.send_modify(|now| *now = after(*now, span));
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.borrow()
    }

    fn sleep_until(&self, deadline: Timestamp) -> BoxFuture<'static, ()> {
        let mut time = self.0.subscribe();
        Box::pin(async move {
            if time.wait_for(|now| *now >= deadline).await.is_err() {
                std::future::pending().await
            }
        })
    }
}
