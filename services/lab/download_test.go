package lab

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDownloadKeepsOnlyWhatMatchesItsChecksum(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			_, _ = fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte("/intact")))
			return
		}
		_, _ = io.WriteString(w, r.URL.Path)
	}))
	defer server.Close()
	dir := t.TempDir()

	if err := download(t.Context(), server.URL+"/intact", filepath.Join(dir, "intact")); err != nil {
		t.Fatal(err)
	}
	err := download(t.Context(), server.URL+"/damaged", filepath.Join(dir, "damaged"))
	if err == nil || !strings.Contains(err.Error(), "SHA-256") {
		t.Errorf("a damaged download gave %v", err)
	}
	if kept, _ := os.ReadDir(dir); len(kept) != 1 || kept[0].Name() != "intact" {
		t.Errorf("kept %v", kept)
	}
}
