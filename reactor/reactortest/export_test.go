package reactortest

// Patience lets a test of a wait that fails be quick.
var Patience = &patience
