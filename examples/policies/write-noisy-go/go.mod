// `weir_sdk` imports the policy by this name.
module policy

go 1.25
