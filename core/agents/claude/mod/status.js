// Shows what is unreviewed.

export function registerStatus(on) {}
