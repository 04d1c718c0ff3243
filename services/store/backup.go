package store

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// A backup is gzipped JSON lines: a header, and then each key with its value.
type backupLine struct {
	Backup int    `json:"nodeyardBackup,omitempty"`
	Key    string `json:"key,omitempty"`
	Value  []byte `json:"value,omitempty"`
}

// Backup writes the scope as of one moment, as it reads it. After a failure the gzip stream has no end, so a restore refuses it.
// Keys that live by a lease are left out: they come back by themselves.
func (s *Scope) Backup(ctx context.Context, to io.Writer) error {
	s.store.backups.Add(1)
	defer s.store.backups.Add(-1)
	revision, err := s.Revision(ctx)
	if err != nil {
		return err
	}
	compressed, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // Only a bad level fails.
	lines := json.NewEncoder(compressed)
	if err := lines.Encode(backupLine{Backup: Format}); err != nil {
		return err
	}
	err = s.walk(ctx, Range{firstKey, noEnd}, revision, func(kv *mvccpb.KeyValue) error {
		if kv.Lease != 0 {
			return nil
		}
		return lines.Encode(backupLine{Key: s.prefix + string(kv.Key), Value: kv.Value})
	})
	if err != nil {
		return err
	}
	return compressed.Close()
}

// BackupAll writes the records of every cluster in a store. It connects to none of the clusters.
func BackupAll(ctx context.Context, config Config, to io.Writer) error {
	if _, err := os.Stat(filepath.Join(config.DataDir, formatKey)); err != nil && len(config.Endpoints) == 0 {
		return fault.New(fault.NotFound, "no-store", "There is no store in %s. Name its folder with --data-dir.", config.DataDir)
	}
	s, err := connect(ctx, config)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.checkNoRestoreUnfinished(ctx); err != nil {
		return err
	}
	return s.scope(root).Backup(ctx, to)
}
