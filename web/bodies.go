package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	// maxSmallBodyBytes is what anyone may send, as they may in headers. A refused change's audit entry has its target and reason from there.
	maxSmallBodyBytes = 64 << 10
	maxBodyBytes      = 1 << 20
	maxImportBytes    = 16 << 20

	bodyReadKey = "bodyRead"
)

// hasLargeBody reads no more than a small body to find out, and puts that back.
func hasLargeBody(r *http.Request) (bool, error) {
	if r.ContentLength >= 0 {
		return r.ContentLength > maxSmallBodyBytes, nil
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, maxSmallBodyBytes+1))
	if err != nil {
		return false, badBody(err)
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
	return len(start) > maxSmallBodyBytes, nil
}

// readBody takes in a bounded body, and refuses a form that would else be read in part.
func (s *Server) readBody(limit int64) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			r := c.Request()
			if r.Method == http.MethodGet {
				return next(c)
			}
			if r.ContentLength > limit {
				return tooLarge(limit)
			}
			body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
			_, err := body.ReadFrom(http.MaxBytesReader(c.Response(), r.Body, limit))
			if _, overLimit := errors.AsType[*http.MaxBytesError](err); overLimit {
				return tooLarge(limit)
			}
			c.Set(bodyReadKey, true)
			r.Body = io.NopCloser(body)
			if err == nil && !s.isAPI(c) {
				err = parseForm(r, limit)
				r.Body = http.NoBody // The form has a copy.
			}
			if err != nil {
				return badBody(err)
			}
			return next(c)
		}
	}
}

func parseForm(r *http.Request, inMemory int64) error {
	if strings.HasPrefix(r.Header.Get(echo.HeaderContentType), echo.MIMEMultipartForm) {
		return r.ParseMultipartForm(inMemory)
	}
	return r.ParseForm()
}

func badBody(cause error) error {
	return fault.New(fault.Invalid, "bad-body", "The request's body can't be read: %s.", phrase.Clip(cause.Error(), 100))
}

func tooLarge(limit int64) error {
	size := strconv.FormatInt(limit>>20, 10) + " MiB"
	if limit < 1<<20 {
		size = strconv.FormatInt(limit>>10, 10) + " KiB"
	}
	return fault.New(fault.TooLarge, "body-too-large", "The request's body is larger than the limit of %s.", size)
}

func hasUnreadBody(c echo.Context) bool {
	return c.Request().ContentLength != 0 && c.Get(bodyReadKey) == nil
}

// answerAndDiscardBody sends a whole answer first, and then lets the client finish sending, within the time that a request has.
// Cut off midway, a client would see a reset and not the answer.
func answerAndDiscardBody(c echo.Context, answer func() error) error {
	writer := c.Response().Writer
	recorded := &recordedResponse{header: writer.Header()}
	c.Response().Writer = recorded
	err := answer()
	c.Response().Writer = writer
	if err != nil {
		return err
	}
	connection := http.NewResponseController(writer)
	if err := connection.EnableFullDuplex(); err != nil {
		return err
	}
	writer.Header().Set(echo.HeaderContentLength, strconv.Itoa(recorded.Len()))
	writer.Header().Set(echo.HeaderConnection, "close")
	writer.WriteHeader(recorded.status)
	if _, err := recorded.WriteTo(writer); err != nil {
		return err
	}
	if err := connection.Flush(); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, c.Request().Body)
	return err
}
