//! What is particular to each platform, whatever the architecture.

mod linux;

use crate::image::ObjectRules;
use crate::triple::Platform;

pub fn object_rules(platform: Platform) -> &'static dyn ObjectRules {
    match platform {
        Platform::Linux => &linux::Linux,
    }
}
