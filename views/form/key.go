package form

import (
	"time"

	"github.com/a-h/templ"

	"github.com/nodeyard/nodeyard/services/access/sentforms"
	"github.com/nodeyard/nodeyard/views/ui"
)

// Key is the hidden field by which a form that is sent twice does its work once.
func Key() templ.Component { return ui.HiddenField(sentforms.KeyField, sentforms.NewKey(time.Now())) }
