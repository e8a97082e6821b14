//! HTTP, TLS, reloads and shutdowns, between a client and small upstreams on loopback.

mod bodies;
mod faults;
mod lifecycle;
mod tls;
mod transparency;
