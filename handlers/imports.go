package handlers

import (
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/hosts"
	hostviews "github.com/nodeyard/nodeyard/views/hosts"
)

// maxShownText is the largest file that comes back in the form. Escaped, it can take five times as much.
const maxShownText = 4 << 20

// importForm asks for a file.
func (p *Pages) importForm(c echo.Context) error {
	if err := p.checkManagesHosts(c); err != nil {
		return err
	}
	return p.render(c, http.StatusOK, hostviews.ImportHosts(hostviews.ImportPage{}))
}

// importHosts previews a file or typed text, and imports the text that was previewed.
func (p *Pages) importHosts(c echo.Context) error {
	dryRun, err := params.Flag(c, "dryRun")
	if err != nil {
		return err
	}
	request := hosts.ImportRequest{Content: []byte(c.FormValue("text")), Previewed: c.FormValue("previewed"), Consent: deletePodsTick(c)}
	// Only the button below a preview imports.
	request.DryRun = dryRun || request.Previewed == ""
	if file, header, err := c.Request().FormFile("file"); err == nil && header.Size > 0 {
		request.Content = make([]byte, header.Size)
		_, _ = io.ReadFull(file, request.Content) // The body is in memory.
	}
	result, err := p.Hosts.Import(c.Request().Context(), auth.Caller(c), request)
	switch {
	case err == nil && !request.DryRun:
		return p.redirect(c, "/hosts")
	case !p.allows(c, access.ManageHosts):
		return err
	}
	text, _ := textfile.Decode(request.Content) // The import has said what is wrong with it.
	page := hostviews.ImportPage{ImportResult: result, Text: text, Problem: editProblem(c, err), TooLargeToShow: len(text) > maxShownText}
	if page.TooLargeToShow {
		page.Text = ""
	}
	return p.render(c, StatusOf(err), hostviews.ImportHosts(page))
}
