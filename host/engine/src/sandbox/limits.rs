//! What a guest may use.

use wasmtime::ResourceLimiter;

/// A module's file. Its size says little of what compiling it costs, which has limits of its own.
pub(crate) const MAX_MODULE_BYTES: usize = 4 << 20;

/// A module's machine code, which the host keeps in memory.
pub(crate) const MAX_COMPILED_BYTES: usize = 64 << 20;

/// All memories and tables of one instance together.
pub(crate) const MAX_MEMORY_BYTES: usize = 64 << 20;

/// What one answer or log line may make the host allocate.
pub(super) const MAX_TRANSFER_BYTES: usize = 8 << 20;

/// A guest runs on its caller's stack, and a thread that has less than this left would abort.
pub(super) const MAX_STACK_BYTES: usize = 128 << 10;

/// About one unit an instruction, so an endless loop over a small input ends within milliseconds.
/// Fuel, unlike a deadline, runs out at the same point on every replay.
pub(crate) fn fuel_for(elements: usize) -> u64 {
    const BASE: u64 = 10_000_000;
    const PER_ELEMENT: u64 = 10_000;
    BASE.saturating_add(PER_ELEMENT.saturating_mul(elements as u64))
}

/// Sums an instance's memories and tables. Wasmtime's own limiter caps each one separately.
#[derive(Debug, Default)]
pub(super) struct MemoryBudget {
    pub(super) used: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("memory budget exceeded")]
pub(super) struct OverBudgetError;

impl MemoryBudget {
    /// Traps rather than refusing, so that the fault names the cap and not an allocator's abort.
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
        match self.used.checked_add(to.saturating_sub(from).saturating_mul(unit_bytes)) {
            Some(total) if total <= MAX_MEMORY_BYTES => {
                self.used = total;
                Ok(true)
            }
            _ => Err(wasmtime::Error::new(OverBudgetError)),
        }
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

    fn instances(&self) -> usize {
        128
    }

    fn tables(&self) -> usize {
        16
    }

    /// Each memory reserves gigabytes of address space, however little of it is used.
    fn memories(&self) -> usize {
        4
    }
}
