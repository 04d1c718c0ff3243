package web

import (
	"context"
	"errors"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// workTimeout leaves time to send an error before responseTimeout closes the connection.
const workTimeout = responseTimeout - 10*time.Second

// withDeadline ends a request's work in time. A change that has begun goes on, with a timeout of its own.
func withDeadline(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		whole := c.Request().Context()
		limited, cancel := context.WithTimeout(whole, workTimeout)
		defer cancel()
		c.SetRequest(c.Request().WithContext(limited))
		err := next(c)
		c.SetRequest(c.Request().WithContext(whole))
		if errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil {
			return fault.New(fault.Unavailable, "too-slow", "Nodeyard has stopped this request after %.0f seconds. Ask about fewer nodes or a shorter time, or try again.", workTimeout.Seconds())
		}
		return err
	}
}
