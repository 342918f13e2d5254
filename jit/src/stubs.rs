//! Addresses that stay the same while the function behind them changes.
//!
//! A stub jumps through a word of data. So redirecting one is a single store, and no code is ever patched.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use objwright_core::error::Result;

use crate::lock;
use crate::machine::{self, SEQUENCE};
use crate::memory::{Block, Space, Zone};

const STUBS_AT_A_TIME: usize = 512;

#[derive(Default)]
pub struct Stubs {
    blocks: Vec<Block>,
    /// The address and the slot of each.
    unused: Vec<(usize, usize)>,
}

pub struct Stub {
    pool: Arc<Mutex<Stubs>>,
    pub address: usize,
    slot: usize,
}

impl Stub {
    pub fn new(pool: &Arc<Mutex<Stubs>>, space: &Arc<Space>) -> Result<Arc<Stub>> {
        let mut stubs = lock(pool);
        loop {
            match stubs.unused.pop() {
                Some((address, slot)) => return Ok(Arc::new(Stub { pool: pool.clone(), address, slot })),
                None => stubs.grow(space)?,
            }
        }
    }

    pub fn redirect(&self, target: usize) {
        // SAFETY: the slot is an aligned word of a data block that the pool keeps, and only this stub writes it.
        unsafe { AtomicUsize::from_ptr(self.slot as *mut usize) }.store(target, Ordering::SeqCst);
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        self.redirect(0);
        lock(&self.pool).unused.push((self.address, self.slot));
    }
}

impl Stubs {
    fn grow(&mut self, space: &Arc<Space>) -> Result<()> {
        let mut code = space.allocate(Zone::Code, STUBS_AT_A_TIME * SEQUENCE, SEQUENCE)?;
        let slots = space.allocate(Zone::Data, STUBS_AT_A_TIME * 8, 8)?;
        let places: Vec<(usize, usize)> =
            (0..STUBS_AT_A_TIME).map(|index| (code.start + index * SEQUENCE, slots.start + index * 8)).collect();
        for &(address, slot) in &places {
            code.write(address, &machine::jump_through(address, slot));
        }
        code.seal()?;
        self.unused.extend(places);
        self.blocks.extend([code, slots]);
        Ok(())
    }
}
