package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Format is the version of the store as a whole. It rises when an older Nodeyard could no longer use the store safely.
const Format = 3

const (
	formatKey = "format"
	// restoringKey exists while a restore is under way, or was cut short.
	restoringKey = root + "restoring"
	root         = "/nodeyard/"
)

func checkFormat(what, stored string) error {
	if format, err := strconv.Atoi(strings.TrimSpace(stored)); err != nil || format > Format {
		return fault.New(fault.Unavailable, "store-too-new", "%s has format %q, and this Nodeyard reads up to %d. Run the newer version that wrote it. Nothing was changed.",
			what, phrase.Clip(strings.TrimSpace(stored), 20), Format)
	}
	return nil
}

// checkFolder looks before etcd starts, since that rewrites its files.
func checkFolder(dir string) error {
	path := filepath.Join(dir, formatKey)
	stored, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(stored) == 0 {
		return markFolder(dir)
	}
	return cmp.Or(err, checkFormat("The data folder "+dir, string(stored)))
}

// markFolder writes only if it has to, so that a store on a full disk still opens.
func markFolder(dir string) error {
	path, mark := filepath.Join(dir, formatKey), fmt.Appendln(nil, Format)
	if stored, _ := os.ReadFile(path); bytes.Equal(stored, mark) {
		return nil
	}
	return os.WriteFile(path, mark, 0o600)
}

// checkOrSetFormat checks the cluster's part of the store, and marks a new or older one, so that an older release refuses it.
// An older one also gets the mark that AfterUpgrade looks for.
func (s *Scope) checkOrSetFormat(ctx context.Context) error {
	stored, err := s.do(ctx, clientv3.OpGet(formatKey))
	if err != nil {
		return err
	}
	mark := strconv.Itoa(Format)
	writes := []clientv3.Op{clientv3.OpPut(formatKey, mark)}
	for _, kv := range stored.Get().Kvs {
		if err := checkFormat("The store", string(kv.Value)); err != nil || string(kv.Value) == mark {
			return err
		}
		writes = append(writes, *upgradeMarks(s).Put(markKey, time.Now().UTC()).write)
	}
	_, err = s.do(ctx, clientv3.OpTxn(nil, writes, nil))
	return err
}
