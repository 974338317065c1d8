//! What the host keeps for one guest.

use wasmtime::StoreContextMut;

use super::limits::MemoryBudget;
use super::output::Output;
use crate::call::CallContext;
use crate::decision::Seed;

/// The host's data in a guest's store.
pub(super) struct Guest {
    pub(super) output: Output,
    pub(super) memory: MemoryBudget,
    /// That of the present call. It is empty in `configure`, as is the seed.
    pub(super) context: CallContext,
    pub(super) unix_ms: u64,
    random_state: u64,
}

pub(super) type Caller<'a> = StoreContextMut<'a, Guest>;

impl Guest {
    pub(super) fn new(output: Output, memory: MemoryBudget) -> Self {
        Self { output, memory, context: CallContext::default(), unix_ms: 0, random_state: 0 }
    }

    pub(super) fn reseed(&mut self, Seed { unix_ms, salt }: Seed) {
        self.unix_ms = unix_ms;
        self.random_state = unix_ms ^ salt.rotate_left(32);
    }

    /// SplitMix64. A library's generator could change in an upgrade, and old logs replay otherwise.
    pub(super) fn random(&mut self) -> u64 {
        self.random_state = self.random_state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut mixed = self.random_state;
        mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

/// Charges the guest for a call to the host that moves so many bytes. Otherwise a flood of such
/// calls could run far longer than its fuel allows.
pub(super) fn charge(caller: &mut Caller<'_>, bytes: usize) -> wasmtime::Result<()> {
    const FUEL_PER_CALL: u64 = 500;
    let fuel = caller.get_fuel()?.checked_sub(FUEL_PER_CALL.saturating_add(bytes as u64));
    caller.set_fuel(fuel.ok_or(wasmtime::Trap::OutOfFuel)?)
}
