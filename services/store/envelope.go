package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/gzip"
)

// The embedded etcd maps its whole file into memory, so large records are gzipped. Smaller ones stay readable with etcdctl.
const compressAbove = 2 << 10

// envelope is the stored form of every record.
type envelope[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// A gzip writer allocates a megabyte, and a reader 40 KB.
var (
	gzipWriters  = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	gzipReaders  = sync.Pool{New: func() any { return &gzip.Reader{} }}
	plainBuffers = sync.Pool{New: func() any { return &bytes.Buffer{} }}
)

// decoding reads as encoding/json does, in a third of the time, which is most of that of a page of history.
var decoding = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

func (e envelope[T]) pack() ([]byte, error) {
	plain, err := json.Marshal(e)
	if err != nil || len(plain) <= compressAbove {
		return plain, err
	}
	var packed bytes.Buffer
	writer := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	writer.Reset(&packed)
	_, err = writer.Write(plain)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}

// unpack sets Format even if the data doesn't fit T.
func (e *envelope[T]) unpack(stored []byte) (err error) {
	if !bytes.HasPrefix(stored, []byte("{")) {
		plain := plainBuffers.Get().(*bytes.Buffer)
		defer plainBuffers.Put(plain)
		if err := gunzip(stored, plain); err != nil {
			return err
		}
		stored = plain.Bytes()
	}
	if err = jsonv2.Unmarshal(stored, e, decoding); err == nil && e.Format == 0 {
		return errors.New("it names no format")
	}
	return err
}

func gunzip(packed []byte, plain *bytes.Buffer) error {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(packed)); err != nil {
		return err
	}
	plain.Reset()
	_, err := plain.ReadFrom(reader)
	return err
}
