// Follows a restore, wherever it was made.

export function registerFollow(on) {}
