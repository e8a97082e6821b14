//! Figures that connections to clients and to upstreams share.

use std::time::Duration;

/// The largest message head, the same as nginx allows, and the most that is read ahead from an
/// HTTP/1.1 upstream. A connection that once carried a large body keeps its buffer.
pub const HTTP1_BUFFER: usize = 32 << 10;
/// The silence before a connection is probed. Cloud NAT gateways forget one after four minutes.
pub const KEEPALIVE: Duration = Duration::from_secs(60);
