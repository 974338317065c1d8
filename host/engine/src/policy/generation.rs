//! A module with its settings: validated once, then called from any thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_base::settings::{Settings, SettingsError};
use weir_base::text;

use super::code::Code;
use super::shards::Shards;
use crate::decision::Decision;
use crate::decision::configure::{Accepted, Notice, Setting};
use crate::sandbox::{Fault, Instance, LoadError, Usage};

pub(super) struct Generation<D: Decision> {
    pub(super) code: Arc<Code>,
    pub(super) settings: Arc<[Setting]>,
    /// What the module said of its settings.
    pub(super) accepted: Accepted,
    /// The usage of its most expensive test call.
    pub(super) trial_usage: Usage,
    instances: Shards<Option<Instance<D>>>,
    recent_faults: Mutex<VecDeque<Instant>>,
    quarantined: AtomicBool,
}

/// Why a module may not serve.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ValidationError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("it cannot start: {0}")]
    Start(Fault),
    #[error("it refuses the setting `{}`: {}", .0.key, .0.message)]
    Settings(Notice),
    #[error("it failed on a sample input: {0}")]
    Trial(Fault),
}

impl ValidationError {
    /// For a module that already serves, the fault lies with the new settings.
    pub(super) fn into_settings_error<D: Decision>(self, settings: &Settings) -> SettingsError {
        match self {
            Self::Settings(Notice { key, message }) => settings.conflict_at(&key, &message),
            other => {
                let message =
                    format!("the `{}` policy does not work with these settings: {other}", D::KIND);
                settings.error_at(&format!("weir.policy.{}.*", D::KIND), message)
            }
        }
    }
}

impl<D: Decision> Generation<D> {
    /// Starts, configures and tries the module.
    pub(super) fn validate(
        code: &Arc<Code>,
        settings: &Arc<[Setting]>,
    ) -> Result<Arc<Self>, ValidationError> {
        let (mut instance, accepted) = start::<D>(code, settings)?;
        let mut most_expensive = Usage::default();
        for input in D::trials() {
            instance.decide(&input).map_err(ValidationError::Trial)?;
            let usage = instance.usage();
            most_expensive = Usage { fuel: most_expensive.fuel.max(usage.fuel), ..usage };
        }
        let generation =
            Self { accepted, trial_usage: most_expensive, ..Self::unvalidated(code, settings) };
        // A new instance, so that no live answer can depend on what the trials left behind.
        *generation.instances.lock() = Some(start::<D>(code, settings)?.0);
        Ok(Arc::new(generation))
    }

    /// A built-in policy with default settings has been validated by the tests, and need not even
    /// be compiled until it is asked.
    pub(super) fn builtin(all: &Settings) -> Result<Arc<Self>, SettingsError> {
        let settings: Arc<[Setting]> = Setting::list(all, D::KIND).into();
        let code = Code::builtin(D::KIND);
        if *settings == *Setting::list(&all.schema().defaults(), D::KIND) {
            return Ok(Arc::new(Self::unvalidated(&code, &settings)));
        }
        Self::validate(&code, &settings).map_err(|error| error.into_settings_error::<D>(all))
    }

    pub(super) fn unvalidated(code: &Arc<Code>, settings: &Arc<[Setting]>) -> Self {
        Self {
            code: Arc::clone(code),
            settings: Arc::clone(settings),
            accepted: Accepted::default(),
            trial_usage: Usage::default(),
            instances: Shards::default(),
            recent_faults: Mutex::default(),
            quarantined: AtomicBool::new(false),
        }
    }

    /// `None` means that the module defers.
    #[inline]
    pub(super) fn call(&self, input: &D::Input) -> Result<Option<D::Answer>, Fault> {
        self.with_instance(|instance| instance.decide(input))
    }

    pub(super) fn call_measured(
        &self,
        input: &D::Input,
    ) -> Result<(Option<D::Answer>, Usage), Fault> {
        self.with_instance(|instance| Ok((instance.decide(input)?, instance.usage())))
    }

    #[inline]
    fn with_instance<T>(
        &self,
        call: impl FnOnce(&mut Instance<D>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut kept = self.instances.lock();
        let instance = match &mut *kept {
            Some(instance) => instance,
            None => kept.insert(self.restart()?),
        };
        let result = call(instance);
        if result.is_err() || instance.is_bloated() {
            *kept = None;
        }
        result
    }

    #[cold]
    fn restart(&self) -> Result<Instance<D>, Fault> {
        let started =
            start(&self.code, &self.settings).map_err(|error| Fault::new(error.to_string()))?;
        Ok(started.0)
    }

    /// Counts a fault, and quarantines the module if it keeps faulting.
    pub(super) fn record_fault(&self, now: Instant) {
        let mut recent = self.recent_faults.lock();
        recent.retain(|&at| now.saturating_duration_since(at) < FAULT_WINDOW);
        recent.push_back(now);
        if recent.len() >= MAX_FAULTS {
            recent.clear();
            self.quarantined.store(true, Ordering::Relaxed);
        }
    }

    /// A quarantined module is no longer asked.
    #[inline]
    pub(super) fn is_quarantined(&self) -> bool {
        self.quarantined.load(Ordering::Relaxed)
    }
}

/// This many faults within the window quarantine a module. The window holds that many disk samples
/// even at the default interval of 30 s.
pub(super) const MAX_FAULTS: usize = 5;
pub(super) const FAULT_WINDOW: Duration = Duration::from_secs(600);

fn start<D: Decision>(
    code: &Code,
    settings: &[Setting],
) -> Result<(Instance<D>, Accepted), ValidationError> {
    let printable = |notice: Notice| Notice {
        key: text::printable(&notice.key, 256),
        message: text::printable(&notice.message, 1024),
    };
    let started = Instance::start(code.module()?, settings).map_err(ValidationError::Start)?;
    let (instance, Accepted { mut unread, warnings }) =
        started.map_err(|notice| ValidationError::Settings(printable(notice)))?;
    unread.retain(|key| settings.iter().any(|setting| setting.key == *key));
    unread.truncate(settings.len());
    let warnings = warnings.into_iter().take(32).map(printable).collect();
    Ok((instance, Accepted { unread, warnings }))
}
