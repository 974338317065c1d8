//! The keeper: watches every table's `laketable` node, and trims those that the policy finds too
//! long.

mod basis;
mod controller;
mod hold;
mod peers;
mod queue;
mod reader;
mod schedule;
#[cfg(test)]
mod simulation;
mod state;
mod table;
#[cfg(test)]
mod tests;
mod trim_command;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use weir_base::settings::SettingsWatch;
use weir_base::status_builder::StatusBuilder;
use weir_base::supervisor;
use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;
use weir_zookeeper::client::{Options, Session};

use self::controller::RetentionController;
use self::state::RetentionState;
use crate::status::RetentionStatus;

/// The running keeper. It stops when this is dropped.
pub struct Keeper {
    state: Arc<Mutex<RetentionState>>,
    settings: SettingsWatch,
    options: Options,
    task: AbortHandle,
}

impl Keeper {
    /// Starts to watch the lake tables in the background.
    pub fn spawn(
        session: Session,
        policy: Policy<Retention>,
        settings: SettingsWatch,
        runtime: &Handle,
    ) -> Self {
        let state = Arc::default();
        let options = session.options().clone();
        let mut controller =
            RetentionController::new(session, policy, settings.clone(), Arc::clone(&state));
        let task = runtime.spawn(async move {
            while supervisor::needs_restart("keeper", controller.run()).await {}
        });
        Self { state, settings, options, task: task.abort_handle() }
    }

    /// Gives the `retention` section, and adds its alerts and headroom to `builder`.
    pub fn status(&self, builder: &mut StatusBuilder) -> RetentionStatus {
        let settings = Arc::clone(&self.settings.borrow());
        self.state.lock().report(&settings, &self.options, builder)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.task.abort();
    }
}
