//! The engine as a host sees it.

mod budget;
mod describe;
mod functions;
mod functions_manual;
mod hosting;
mod law;
mod partial;
mod persistent;
mod querier;
mod sketches;
mod spread;
mod statements;
