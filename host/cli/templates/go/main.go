// The module's entry point. The host calls only the exports.
package main

import _ "policy/weir_sdk/wit_exports"

func main() {}
