package handlers

import (
	"net/http"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

var statuses = map[fault.Kind]int{
	fault.Internal: http.StatusInternalServerError, fault.Invalid: http.StatusBadRequest,
	fault.Unauthenticated: http.StatusUnauthorized, fault.Forbidden: http.StatusForbidden,
	fault.NotFound: http.StatusNotFound, fault.Conflict: http.StatusConflict,
	fault.TooLarge: http.StatusRequestEntityTooLarge, fault.NeedsConsent: http.StatusUnprocessableEntity,
	fault.TooMany: http.StatusTooManyRequests, fault.Unavailable: http.StatusServiceUnavailable,
}

// StatusOf is the HTTP status for an error, or 200 for none.
func StatusOf(err error) int {
	if err == nil {
		return http.StatusOK
	}
	return statuses[fault.From(err).Kind]
}
