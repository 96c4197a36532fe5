# 100 images that each add a layer of their own to Debian, and their list.
for number in $(seq 100); do
    echo "task $number" > /tmp/task.txt
    docker create --name layer lab/debian true
    docker cp /tmp/task.txt layer:/opt/task.txt
    docker commit layer "bench/$number"
    docker rm layer
    echo "bench/$number" >> /tmp/images.txt
done
