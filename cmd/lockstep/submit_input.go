package main

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxPieceBytes leaves room to indent the largest intent.
const maxPieceBytes = 8 << 20

// piece is the text of what should be one intent.
type piece struct {
	text []byte
	line int
	// cut is set if the text went on past maxPieceBytes.
	cut bool
}

// splitter finds where intents start and end, by brackets and lines alone. A
// JSON decoder could neither go on after a fault nor skip a huge value.
type splitter struct {
	source string
	in     *bufio.Reader
	emit   func(piece) error
	line   int
	err    error // the first from reading
}

// splitInput calls emit for each intent, good or bad, as soon as its line has ended.
func splitInput(source string, input io.Reader, emit func(piece) error) error {
	text := transform.NewReader(input, unicode.BOMOverride(transform.Nop))
	s := &splitter{source: source, in: bufio.NewReader(text), emit: emit, line: 1}
	for {
		c, ok := s.skip(jsonSpace)
		if !ok {
			return s.readError()
		}
		split := s.loose
		if c == '[' {
			split = s.array
		}
		if err := split(); err != nil {
			return err
		}
	}
}

const jsonSpace = " \t\r\n"

func (s *splitter) readError() error {
	if s.err == nil || errors.Is(s.err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%s:%d: %w", s.source, s.line, s.err)
}

func (s *splitter) peek() (byte, bool) {
	if s.err != nil {
		return 0, false
	}
	next, err := s.in.Peek(1)
	if s.err = err; err != nil {
		return 0, false
	}
	return next[0], true
}

// take consumes the byte that peek gave, and adds it to p unless that is nil.
func (s *splitter) take(p *piece) {
	c, _ := s.in.ReadByte()
	if c == '\n' {
		s.line++
	}
	if p != nil {
		if p.cut = len(p.text) == maxPieceBytes; !p.cut {
			p.text = append(p.text, c)
		}
	}
}

// skip drops the bytes in the set, and peeks at the next.
func (s *splitter) skip(set string) (byte, bool) {
	for {
		c, ok := s.peek()
		if !ok || strings.IndexByte(set, c) < 0 {
			return c, ok
		}
		s.take(nil)
	}
}

// takeUntil stops before any byte in the set.
func (s *splitter) takeUntil(p *piece, set string) {
	for c, ok := s.peek(); ok && strings.IndexByte(set, c) < 0; c, ok = s.peek() {
		s.take(p)
	}
}

// takeBracketed reports whether the brackets closed. It gives up before a line
// that starts with a { which cannot belong to the value.
func (s *splitter) takeBracketed(p *piece) bool {
	var depth int
	var last byte
	lineStart := false
	for c, ok := s.peek(); ok; c, ok = s.peek() {
		if c == '{' && lineStart && strings.IndexByte("[,:", last) < 0 {
			return false
		}
		s.take(p)
		switch lineStart = c == '\n'; c {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			s.takeString(p)
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return true
			}
		}
		last = c
	}
	return false
}

// takeString starts after the quote. No string goes past the end of its line.
func (s *splitter) takeString(p *piece) {
	escaped := false
	for c, ok := s.peek(); ok && c != '\n'; c, ok = s.peek() {
		if s.take(p); c == '"' && !escaped {
			return
		}
		escaped = c == '\\' && !escaped
	}
}

// loose splits off an intent that is not in an array.
func (s *splitter) loose() error {
	p := piece{line: s.line}
	if c, _ := s.peek(); c != '{' {
		s.takeUntil(&p, "\n")
	} else if s.takeBracketed(&p) {
		// After one brace too many, the start of the line could pass for a whole intent.
		if c, _ := s.skip(" \t\r"); c != '{' {
			s.takeUntil(&p, "\n")
		}
	}
	if err := s.readError(); err != nil {
		return err
	}
	return s.emitLines(p)
}

// emitLines gives back the lines that a line with open brackets has swallowed.
func (s *splitter) emitLines(p piece) error {
	next := bytes.Index(p.text, []byte("\n{"))
	if next < 0 || p.cut || jsontext.Value(p.text).IsValid() {
		return s.emit(p)
	}
	for ; next >= 0; next = bytes.Index(p.text, []byte("\n{")) {
		first := p.text[: next+1 : next+1]
		rest := piece{text: p.text[next+1:], line: p.line + bytes.Count(first, []byte("\n"))}
		if err := s.emit(piece{text: first, line: p.line}); err != nil {
			return err
		}
		p = rest
	}
	return s.emit(p)
}

func (s *splitter) array() error {
	s.take(nil)
	for {
		c, ok := s.skip(jsonSpace)
		if !ok {
			return s.broken(s.line, "the array has no closing ]")
		}
		if c == ']' {
			s.take(nil)
			return nil
		}
		if err := s.element(c); err != nil {
			return err
		}
		if c, ok = s.skip(jsonSpace); c == ',' {
			s.take(nil)
		} else if ok && c != ']' {
			return s.broken(s.line, "expected a comma or ] after an intent")
		}
	}
}

func (s *splitter) element(first byte) error {
	p := piece{line: s.line}
	if first != '{' && first != '[' {
		s.takeUntil(&p, ",]")
	} else if !s.takeBracketed(&p) {
		return s.broken(p.line, "this intent's brackets do not close")
	}
	return s.emit(p)
}

func (s *splitter) broken(line int, problem string) error {
	if err := s.readError(); err != nil {
		return err
	}
	return fmt.Errorf("%s:%d: %s; nothing from here on was sent", s.source, line, problem)
}
