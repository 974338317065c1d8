//! A module with its settings: validated once, then called from any thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_base::settings::{Settings, SettingsError};
use weir_base::{clock, text};

use super::code::Code;
use super::cost::{Cost, GoodCalls, MAX_GROWTH_BYTES, Stopwatch};
use super::shards::Shards;
use crate::decision::Decision;
use crate::decision::configure::{Accepted, Notice, Setting};
use crate::sandbox::{Fault, Instance, LoadError, Usage};

pub(super) struct Generation<D: Decision> {
    pub(super) code: Arc<Code>,
    pub(super) settings: Arc<[Setting]>,
    /// What the module said of its settings.
    pub(super) accepted: Accepted,
    pub(super) trials: Trials,
    /// Whether it is a module of the last run that has not been validated yet. It is never asked.
    pub(super) is_pending: bool,
    runners: Shards<Runner<D>>,
    recent_faults: Mutex<VecDeque<Instant>>,
    quarantined: AtomicBool,
}

/// The most that any one of the test calls used.
#[derive(Clone, Debug, Default)]
pub(super) struct Trials {
    pub(super) usage: Usage,
    pub(super) time: Duration,
    pub(super) overrun: Option<Fault>,
}

struct Runner<D: Decision> {
    instance: Option<Instance<D>>,
    good_calls: GoodCalls,
}

impl<D: Decision> Default for Runner<D> {
    fn default() -> Self {
        Self { instance: None, good_calls: GoodCalls::default() }
    }
}

/// What a call gave.
pub(super) struct Reply<D: Decision> {
    /// `None` means that the module defers.
    pub(super) answer: Option<D::Answer>,
    /// A fault that leaves the answer valid.
    pub(super) overrun: Option<Fault>,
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
        let mut trials = Trials::default();
        for input in D::trials() {
            let started = clock::thread_time();
            instance.decide(&input).map_err(ValidationError::Trial)?;
            let time = clock::thread_time().saturating_sub(started);
            let cost =
                Cost { time, growth_bytes: instance.growth(), elements: D::elements(&input) };
            let usage = instance.usage();
            trials = Trials {
                usage: Usage { fuel: trials.usage.fuel.max(usage.fuel), ..usage },
                time: trials.time.max(time),
                overrun: trials.overrun.or_else(|| cost.overrun()),
            };
        }
        let generation = Self { accepted, trials, ..Self::unvalidated(code, settings) };
        // A new instance, so that no live answer can depend on what the trials left behind.
        generation.runners.lock().instance = Some(start::<D>(code, settings)?.0);
        Ok(Arc::new(generation))
    }

    pub(super) fn pending(code: &Arc<Code>, settings: &Arc<[Setting]>) -> Arc<Self> {
        Arc::new(Self { is_pending: true, ..Self::unvalidated(code, settings) })
    }

    /// The same module with other settings. One that is pending stays so.
    pub(super) fn with_settings(
        &self,
        settings: &Arc<[Setting]>,
    ) -> Result<Arc<Self>, ValidationError> {
        if self.is_pending {
            Ok(Self::pending(&self.code, settings))
        } else {
            Self::validate(&self.code, settings)
        }
    }

    /// Whether it is pending, and the compiler is done with it.
    pub(super) fn is_due(&self) -> bool {
        self.is_pending && self.code.is_finished()
    }

    /// Whether it is pending, and is not held back by a limit of the compiler.
    pub(super) fn is_expected(&self) -> bool {
        self.is_pending && self.code.refusal.lock().is_none()
    }

    /// Validates it, if that is due.
    pub(super) fn resolve(self: &Arc<Self>) -> Result<Arc<Self>, ValidationError> {
        if self.is_due() {
            Self::validate(&self.code, &self.settings)
        } else {
            Ok(Arc::clone(self))
        }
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
            trials: Trials::default(),
            is_pending: false,
            runners: Shards::default(),
            recent_faults: Mutex::default(),
            quarantined: AtomicBool::new(false),
        }
    }

    /// `None` means that the module defers.
    #[inline]
    pub(super) fn call(&self, input: &D::Input) -> Result<Option<D::Answer>, Fault> {
        self.with_instance(|instance, _| instance.decide(input))
    }

    /// Like [`Self::call`], and finds out whether the call cost too much.
    #[inline]
    pub(super) fn call_timed(&self, input: &D::Input) -> Result<Reply<D>, Fault> {
        self.with_instance(|instance, good_calls| {
            let stopwatch = Stopwatch::start();
            let answer = instance.decide(input)?;
            let time = stopwatch.elapsed();
            let cost = Cost { time, growth_bytes: instance.growth(), elements: D::elements(input) };
            Ok(Reply { answer, overrun: good_calls.count(&cost) })
        })
    }

    pub(super) fn call_measured(
        &self,
        input: &D::Input,
    ) -> Result<(Option<D::Answer>, Usage), Fault> {
        self.with_instance(|instance, _| Ok((instance.decide(input)?, instance.usage())))
    }

    #[inline]
    fn with_instance<T>(
        &self,
        call: impl FnOnce(&mut Instance<D>, &mut GoodCalls) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let Runner { instance: kept, good_calls } = &mut *self.runners.lock();
        let instance = match kept {
            Some(instance) => instance,
            None => kept.insert(self.restart()?),
        };
        let result = call(instance, good_calls);
        if result.is_err() || instance.growth() > MAX_GROWTH_BYTES {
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

    #[inline]
    pub(super) fn can_answer(&self) -> bool {
        !self.is_pending && !self.is_quarantined()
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
    unread.retain(|key| settings.binary_search_by(|setting| setting.key.cmp(key)).is_ok());
    unread.truncate(settings.len());
    let warnings = warnings.into_iter().take(32).map(printable).collect();
    Ok((instance, Accepted { unread, warnings }))
}
