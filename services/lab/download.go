package lab

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const downloadTimeout = 15 * time.Minute

// download saves a program, and keeps it only if it matches url.sha256.
func download(ctx context.Context, url, path string) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()

	var published bytes.Buffer
	if err := fetch(ctx, url+".sha256", &published); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "download")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()

	sum := sha256.New()
	if err := errors.Join(fetch(ctx, url, io.MultiWriter(file, sum)), file.Chmod(0o700), file.Close()); err != nil {
		return err
	}
	if !strings.HasPrefix(published.String(), hex.EncodeToString(sum.Sum(nil))) {
		return fmt.Errorf("%s does not match its published SHA-256", url)
	}
	return os.Rename(file.Name(), path)
}

func fetch(ctx context.Context, url string, into io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	_, err = io.Copy(into, response.Body)
	return err
}
