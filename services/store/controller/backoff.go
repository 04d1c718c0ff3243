package controller

import "time"

const (
	firstDelay = 500 * time.Millisecond
	// MaxDelay is short because most failures are outages, and work should resume soon after one.
	MaxDelay = 5 * time.Second
)

// Backoff is the delay after a number of failures in a row. It doubles from half a second up to limit.
func Backoff(failures int, limit time.Duration) time.Duration {
	delay := firstDelay
	for i := 1; i < failures && delay < limit; i++ {
		delay *= 2
	}
	return min(delay, limit)
}
