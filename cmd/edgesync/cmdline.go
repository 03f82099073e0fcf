package main

import (
	"os"
	"regexp"
	"runtime"
	"strings"
	"unsafe"
)

const bearerTokenFlag = "edgelb-bearer-token"

// hideTokenFromPS overwrites the value of --edgelb-bearer-token in the memory
// that /proc/PID/cmdline shows. It has to run before anything reads os.Args.
//
// On Linux the strings of os.Args are that very memory, which is writable. They
// are replaced by copies first, so no string that is in use changes.
func hideTokenFromPS() {
	if runtime.GOOS != "linux" {
		return
	}
	follows := false
	for i, arg := range os.Args {
		name, token, joined := strings.Cut(arg, "=")
		isFlag := name == "--"+bearerTokenFlag || name == "-"+bearerTokenFlag
		if follows {
			token = arg
		}
		if (follows || isFlag) && token != "" {
			os.Args[i] = strings.Clone(arg)
			memory := unsafe.Slice(unsafe.StringData(token), len(token))
			for j := range memory {
				memory[j] = 'x'
			}
		}
		follows = !follows && isFlag && !joined
	}
}

var tokenArgument = regexp.MustCompile(`(` + bearerTokenFlag + `=)\S+`)

// withoutToken covers the flag parser's errors, which quote a whole argument.
func withoutToken(message string) string {
	return tokenArgument.ReplaceAllString(message, "${1}[hidden]")
}
