//! Everything that C makes and frees. A number is never used twice, so a stale handle finds nothing.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use crate::errors::Result;
use crate::raw::{Handle, Named};

static OBJECTS: RwLock<BTreeMap<u64, Arc<dyn Any + Send + Sync>>> = RwLock::new(BTreeMap::new());

pub fn insert<T: Any + Send + Sync>(object: T) -> Handle<T> {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Ordering::Relaxed);
    OBJECTS.write().unwrap_or_else(PoisonError::into_inner).insert(id, Arc::new(object));
    Handle::new(id)
}

/// The object outlives a `remove` on another thread for as long as this is held.
pub fn get<T: Any + Send + Sync + Named>(handle: Handle<T>) -> Result<Arc<T>> {
    let object = OBJECTS.read().unwrap_or_else(PoisonError::into_inner).get(&handle.id).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or_else(|| handle.invalid())
}

/// As with `free`, a null handle is no fault.
pub fn remove<T: Any + Send + Sync + Named>(handle: Handle<T>) -> Result<()> {
    if handle.id != 0 {
        // Held until the lock is released, since a JIT's destructors may call back.
        let _object = get(handle)?;
        OBJECTS.write().unwrap_or_else(PoisonError::into_inner).remove(&handle.id);
    }
    Ok(())
}
