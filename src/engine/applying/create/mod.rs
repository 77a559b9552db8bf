//! Creates an object, over as many attempts as it takes, without ever knowingly making it twice.
//!
//! | The reply | What follows | Where |
//! |---|---|---|
//! | A clear refusal | The create is sent again | `send` |
//! | The name is taken | It fails, since the holder may be somebody else's | `send` |
//! | An error with an object | It is stored as tainted, and then remade, finished or left | `half_made` |
//! | Neither an object nor a clear refusal | It is in doubt, and is looked for | `doubt`, `searched` |

mod doubt;
mod half_made;
mod progress;
mod searched;
mod send;
mod steps;

pub use progress::CreateProgress;
pub use steps::create;
