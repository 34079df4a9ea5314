# Your own nn.Module: add policy.module=my_file.MyModule.
name: module
