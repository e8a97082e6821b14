//! HTTP, TLS, reloads and shutdowns, between a client and small upstreams on loopback.

mod admission;
mod bodies;
mod faults;
mod half_close;
mod lifecycle;
mod loops;
mod tls;
mod transparency;
mod uncounted;
mod web;
