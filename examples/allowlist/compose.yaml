services:
  runner:
    image: busybox
