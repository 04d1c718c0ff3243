package api

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

// A handler's answer is sent as JSON, unless it is a responder.
type responder interface {
	respond(c echo.Context, status int) error
}

func writeAnswer[A any](c echo.Context, status int, answer A) error {
	if custom, ok := any(answer).(responder); ok {
		return custom.respond(c, status)
	}
	return c.JSON(status, answer)
}

// noContent is the answer of a change that has nothing to say. Its status is 204.
type noContent struct{}

func (noContent) respond(c echo.Context, status int) error { return c.NoContent(status) }

type download struct {
	name    string
	content []byte
}

func (d download) send(c echo.Context, status int, contentType string) error {
	setFileName(c, d.name)
	return c.Blob(status, contentType, d.content)
}

func setFileName(c echo.Context, name string) {
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="`+name+`"`)
}

type csvFile download

func (f csvFile) respond(c echo.Context, status int) error {
	return download(f).send(c, status, "text/csv; charset=utf-8")
}

type markdownFile download

func (f markdownFile) respond(c echo.Context, status int) error {
	return download(f).send(c, status, "text/markdown; charset=utf-8")
}

// binaryFile is sent as it is written.
type binaryFile struct {
	name    string
	timeout time.Duration
	write   func(io.Writer) error
}

// respond cuts the connection after a failure midway, so that a part of the file can't pass for all of it.
func (f binaryFile) respond(c echo.Context, status int) error {
	response := c.Response()
	if err := http.NewResponseController(response).SetWriteDeadline(time.Now().Add(f.timeout)); err != nil {
		return err
	}
	err := f.write(writerFunc(func(part []byte) (int, error) {
		if !response.Committed {
			setFileName(c, f.name)
			response.Header().Set(echo.HeaderContentType, echo.MIMEOctetStream)
			response.WriteHeader(status)
		}
		return response.Write(part)
	}))
	if err != nil && response.Committed {
		slog.Warn("a download failed midway", "file", f.name, "cause", err)
		panic(http.ErrAbortHandler)
	}
	return err
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(part []byte) (int, error) { return w(part) }

// hostsFile is the inventory as a file that imports again.
type hostsFile struct{ List[inventory.Spec] }

func (f hostsFile) respond(c echo.Context, status int) error {
	content, err := json.MarshalIndent(f.List, "", " ")
	if err != nil {
		return err
	}
	return download{"hosts.json", content}.send(c, status, echo.MIMEApplicationJSON)
}

// encodedObject is a JSON object that the document doesn't describe further.
type encodedObject []byte

func (o encodedObject) respond(c echo.Context, status int) error { return c.JSONBlob(status, o) }
