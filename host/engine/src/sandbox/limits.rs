//! What a guest may use.

use std::time::Duration;

use wasmtime::ResourceLimiter;

use crate::decision::configure::Setting;
use crate::keys::{SANDBOX_FUEL, SANDBOX_MAX_MEMORY, SANDBOX_MAX_TIME};

/// A module's file, with room for an interpreter. Compiling it has limits of its own.
pub const MAX_MODULE_BYTES: usize = 32 << 20;

/// A module's machine code, which the host keeps in memory.
pub(crate) const MAX_COMPILED_BYTES: usize = 128 << 20;

/// What one answer or log line may make the host allocate.
pub(super) const MAX_TRANSFER_BYTES: usize = 8 << 20;

/// It is a property of the engine, and so no setting. QuickJS recurses 1,600 calls deep in it.
pub(super) const MAX_STACK_BYTES: usize = 1 << 20;

/// The limits that operators can set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    fuel: u64,
    time: Duration,
    /// All memories and tables of one instance together.
    pub(crate) memory_bytes: usize,
    /// What a call must have left of its thread's stack, or else get a stack of its own.
    pub(super) stack_bytes: Option<usize>,
}

/// So many elements in an input's lists double the fuel and the time of its call.
const ELEMENTS_PER_ALLOWANCE: u32 = 1000;

impl Limits {
    pub(crate) fn of(settings: &[Setting]) -> Self {
        let text = |key| settings.iter().find(|it| it.key == key).map(|it| it.text.as_str());
        let memory_bytes = SANDBOX_MAX_MEMORY.read_or_default(text(SANDBOX_MAX_MEMORY.name()));
        Self {
            fuel: SANDBOX_FUEL.read_or_default(text(SANDBOX_FUEL.name())),
            time: SANDBOX_MAX_TIME.read_or_default(text(SANDBOX_MAX_TIME.name())),
            memory_bytes: memory_bytes.try_into().unwrap_or(usize::MAX),
            // The rest is for the host's functions that the guest calls.
            stack_bytes: Some(MAX_STACK_BYTES + (256 << 10)),
        }
    }

    /// No setting can starve a built-in policy, which is what a fault falls back on. None recurses.
    pub(crate) fn of_builtin() -> Self {
        Self { stack_bytes: None, ..Self::of(&[]) }
    }

    /// Fuel, unlike a deadline, runs out at the same point on every replay.
    #[inline]
    pub(crate) fn fuel(&self, elements: usize) -> u64 {
        let each = self.fuel / u64::from(ELEMENTS_PER_ALLOWANCE);
        self.fuel.saturating_add(each.saturating_mul(elements as u64))
    }

    #[inline]
    pub(crate) fn time(&self, elements: usize) -> Duration {
        let each = self.time / ELEMENTS_PER_ALLOWANCE;
        self.time.saturating_add(each.saturating_mul(elements.try_into().unwrap_or(u32::MAX)))
    }
}

/// Sums an instance's memories and tables. Wasmtime's own limiter caps each one separately.
#[derive(Debug)]
pub(super) struct MemoryBudget {
    pub(super) used: usize,
    pub(super) limit: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("memory budget exceeded")]
pub(super) struct OverBudgetError;

impl MemoryBudget {
    /// Traps rather than refusing, so that the fault names the cap and not an allocator's abort.
    pub(super) fn charge(&mut self, bytes: usize) -> wasmtime::Result<()> {
        let total = self.used.checked_add(bytes).filter(|&total| total <= self.limit);
        self.used = total.ok_or(OverBudgetError)?;
        Ok(())
    }

    fn grow(
        &mut self,
        from: usize,
        to: usize,
        own_max: Option<usize>,
        unit_bytes: usize,
    ) -> wasmtime::Result<bool> {
        if own_max.is_some_and(|max| to > max) {
            return Ok(false);
        }
        self.charge(to.saturating_sub(from).saturating_mul(unit_bytes)).map(|()| true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        own_max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(from, to, own_max, 1)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        own_max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(from, to, own_max, size_of::<usize>())
    }

    /// Python links its libraries as about 110 core instances, and each native package adds some.
    fn instances(&self) -> usize {
        1024
    }

    fn tables(&self) -> usize {
        16
    }

    /// Each memory reserves gigabytes of address space, however little of it is used.
    fn memories(&self) -> usize {
        4
    }
}
