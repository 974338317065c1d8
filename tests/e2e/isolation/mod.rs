//! Nothing beside a host, and no policy inside it, stops the guarding.

mod compiler;
mod hangs;
mod slow_calls;
mod threads;
