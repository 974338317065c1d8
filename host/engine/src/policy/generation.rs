//! A module with its settings: validated once, then called from any thread.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_base::settings::{Settings, SettingsError};
use weir_base::{clock, text};

use super::code::{Code, Source};
use super::cost::{Cost, GoodCalls, MAX_GROWTH_BYTES, Stopwatch};
use super::published::{Bundle, OwnSettings};
use super::shards::Shards;
use crate::call::CallContext;
use crate::decision::Decision;
use crate::decision::configure::{Accepted, Notice, Setting};
use crate::sandbox::{Digest, Fault, Instance, Limits, LoadError, Usage};

pub(super) struct Generation<D: Decision> {
    pub(super) code: Arc<Code>,
    /// The host's, and below them `own`.
    pub(super) settings: Arc<[Setting]>,
    pub(super) own: OwnSettings,
    /// The built-in policy with the same settings, if `own` makes them differ from the host's.
    pub(super) own_builtin: Option<Arc<Self>>,
    pub(super) limits: Limits,
    /// What the module said of its settings.
    pub(super) accepted: Accepted,
    pub(super) trials: Trials,
    /// Whether it is a module of the last run that has not been validated yet. It is never asked.
    pub(super) is_pending: bool,
    runners: Shards<Runner<D>>,
    recent_faults: Mutex<VecDeque<Instant>>,
    quarantined: AtomicBool,
    /// A number of elements that it has handled, found when a longer input was too much for it.
    fitting_elements: OnceLock<Option<usize>>,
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
        Self::unvalidated(code, settings).validated()
    }

    /// Like [`Self::validate`], with the bundle's own settings below the `given` ones.
    pub(super) fn validate_bundle(
        bundle: &Bundle,
        given: &Arc<[Setting]>,
    ) -> Result<Arc<Self>, ValidationError> {
        let settings = bundle.settings(given);
        let builtin = Code::builtin(D::KIND);
        let own_builtin = (settings != *given).then(|| Self::validate(&builtin, &settings));
        let own_builtin = own_builtin.transpose()?;
        Self { own: bundle.own.clone(), own_builtin, ..Self::unvalidated(&bundle.code, &settings) }
            .validated()
    }

    fn validated(self) -> Result<Arc<Self>, ValidationError> {
        let (mut instance, accepted) = self.start()?;
        let mut trials = Trials::default();
        for input in D::trials() {
            let started = clock::thread_time();
            instance.decide(&input, &mut CallContext::default()).map_err(ValidationError::Trial)?;
            let time = clock::thread_time().saturating_sub(started);
            let cost =
                Cost { time, growth_bytes: instance.growth(), elements: D::elements(&input) };
            let usage = instance.usage();
            trials = Trials {
                usage: Usage { fuel: trials.usage.fuel.max(usage.fuel), ..usage },
                time: trials.time.max(time),
                overrun: trials.overrun.or_else(|| cost.overrun(&self.limits)),
            };
        }
        // A new instance, so that no live answer can depend on what the trials left behind.
        self.runners.lock().instance = Some(self.start()?.0);
        Ok(Arc::new(Self { accepted, trials, ..self }))
    }

    pub(super) fn pending(bundle: Bundle, given: &Arc<[Setting]>) -> Arc<Self> {
        let unvalidated = Self::unvalidated(&bundle.code, &bundle.settings(given));
        Arc::new(Self { is_pending: true, own: bundle.own, ..unvalidated })
    }

    pub(super) fn bundle(&self) -> Bundle {
        Bundle { code: Arc::clone(&self.code), own: self.own.clone() }
    }

    /// What [`Bundle::id`] gives, unless it is built in.
    pub(super) fn offer_id(&self) -> Option<Digest> {
        (self.code.source == Source::File).then(|| self.bundle().id())
    }

    /// The same module with other settings from the host. One that is pending stays so.
    pub(super) fn with_settings(
        &self,
        given: &Arc<[Setting]>,
    ) -> Result<Arc<Self>, ValidationError> {
        if self.is_pending {
            Ok(Self::pending(self.bundle(), given))
        } else {
            Self::validate_bundle(&self.bundle(), given)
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
    pub(super) fn resolve(
        self: &Arc<Self>,
        given: &Arc<[Setting]>,
    ) -> Result<Arc<Self>, ValidationError> {
        if self.is_due() {
            Self::validate_bundle(&self.bundle(), given)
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
            own: None,
            own_builtin: None,
            limits: match code.source {
                Source::Builtin => Limits::of_builtin(),
                Source::File => Limits::of(settings),
            },
            accepted: Accepted::default(),
            trials: Trials::default(),
            is_pending: false,
            runners: Shards::default(),
            recent_faults: Mutex::default(),
            quarantined: AtomicBool::new(false),
            fitting_elements: OnceLock::new(),
        }
    }

    /// `None` means that the module defers.
    #[inline]
    pub(super) fn call(
        &self,
        input: &D::Input,
        context: &mut CallContext,
    ) -> Result<Option<D::Answer>, Fault> {
        self.with_instance(|instance, _| instance.decide(input, context))
    }

    /// Like [`Self::call`], and finds out whether the call cost too much.
    #[inline]
    pub(super) fn call_timed(
        &self,
        input: &D::Input,
        context: &mut CallContext,
    ) -> Result<Reply<D>, Fault> {
        let reply = self.with_instance(|instance, good_calls| {
            let stopwatch = Stopwatch::start();
            let answer = instance.decide(input, context)?;
            let time = stopwatch.elapsed();
            let cost = Cost { time, growth_bytes: instance.growth(), elements: D::elements(input) };
            Ok(Reply { answer, overrun: good_calls.count(&cost, &self.limits) })
        });
        reply.map_err(|fault| self.with_fitting_size(fault, input, context))
    }

    pub(super) fn call_measured(
        &self,
        input: &D::Input,
        context: &mut CallContext,
    ) -> Result<(Option<D::Answer>, Usage), Fault> {
        self.with_instance(|instance, _| Ok((instance.decide(input, context)?, instance.usage())))
            .map_err(|fault| self.with_fitting_size(fault, input, context))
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
        Ok(self.start().map_err(|error| Fault::new(error.to_string()))?.0)
    }

    fn start(&self) -> Result<(Instance<D>, Accepted), ValidationError> {
        let printable = |notice: Notice| Notice {
            key: text::printable(&notice.key, 256),
            message: text::printable(&notice.message, 1024),
        };
        let settings = &self.settings;
        let started = Instance::start(self.code.module()?, settings, self.limits);
        let (instance, Accepted { mut unread, warnings }) = started
            .map_err(ValidationError::Start)?
            .map_err(|notice| ValidationError::Settings(printable(notice)))?;
        unread.retain(|key| settings.binary_search_by(|setting| setting.key.cmp(key)).is_ok());
        unread.truncate(settings.len());
        let warnings = warnings.into_iter().take(32).map(printable).collect();
        Ok((instance, Accepted { unread, warnings }))
    }

    /// If a long input used up the fuel or the memory, adds a length that does not. That is found
    /// by halving the input, which at most triples the cost of the call, and is done only once. A
    /// length must fit twice in a row, since the garbage of one call may still be there in the next.
    #[cold]
    fn with_fitting_size(&self, fault: Fault, input: &D::Input, context: &CallContext) -> Fault {
        let is_long = |input: &D::Input| D::elements(input) >= LONG_INPUT;
        if !fault.is_exhaustion || !is_long(input) {
            return fault;
        }
        let fitting = self.fitting_elements.get_or_init(|| {
            let next = |input: &D::Input| D::halved(input).filter(|_| is_long(input));
            let mut halves = std::iter::successors(next(input), next);
            halves
                .find(|half| (0..2).all(|_| self.call(half, &mut context.unused()).is_ok()))
                .as_ref()
                .map(D::elements)
        });
        let elements = D::elements(input);
        match fitting.filter(|&fitting| fitting < elements) {
            Some(fitting) => fault
                .followed_by(&format!(". The input has {elements} elements, and {fitting} fit")),
            None => fault,
        }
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

/// The length of a shorter input is not what makes its call fail.
const LONG_INPUT: usize = 1000;
