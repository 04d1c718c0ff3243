package store

import (
	"crypto/rand"
	"strings"
	"time"
)

// NewID returns a key that sorts by time, such as 20260102-150405-123-k3q7d2.
func NewID(at time.Time) string {
	return IDFloor(at) + "-" + strings.ToLower(rand.Text()[:6])
}

// IDFloor sorts before every ID made at or after the given time.
func IDFloor(at time.Time) string {
	return strings.Replace(at.UTC().Format("20060102-150405.000"), ".", "-", 1)
}
