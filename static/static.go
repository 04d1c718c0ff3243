// Package static holds the stylesheet, script and icon, under names that
// change with their content so that browsers can keep them for good.
package static

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"path"
)

//go:embed css/*.css js/*.js icon.svg
var files embed.FS

// Asset is one file as it is served.
type Asset struct {
	Name        string
	ContentType string
	Content     []byte
}

// The assets. Each folder's files are joined in the order of their names.
var (
	Styles = bundle("css/*.css", "text/css; charset=utf-8")
	Script = bundle("js/*.js", "text/javascript; charset=utf-8")
	Icon   = bundle("icon.svg", "image/svg+xml")
)

func bundle(pattern, contentType string) Asset {
	names, _ := fs.Glob(files, pattern) // The compiler has checked the patterns.
	parts := make([][]byte, len(names))
	for i, name := range names {
		parts[i], _ = files.ReadFile(name)
	}
	content := bytes.Join(parts, []byte("\n"))
	sum := sha256.Sum256(content)
	return Asset{Name: fmt.Sprintf("nodeyard-%x%s", sum[:6], path.Ext(pattern)), ContentType: contentType, Content: content}
}

// Find returns the asset with a served name.
func Find(name string) (Asset, bool) {
	for _, asset := range []Asset{Styles, Script, Icon} {
		if asset.Name == name {
			return asset, true
		}
	}
	return Asset{}, false
}
