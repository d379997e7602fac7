// Usage: http serve PORT TEXT, or http ask PORT REQUEST. It speaks just enough HTTP, on loopback, so that
// these tests need neither curl nor Python.
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words) {
    struct sockaddr_in address = {AF_INET, htons(atoi(words[2])), {htonl(INADDR_LOOPBACK)}};
    int own = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
    char buffer[4096];
    if (count == 4 && !strcmp(words[1], "ask")) {
        if (connect(own, (struct sockaddr *)&address, sizeof address)) return perror("Failed to connect"), 1;
        dprintf(own, "%s HTTP/1.1\r\nConnection: close\r\n\r\n", words[3]);
        for (int got; (got = read(own, buffer, sizeof buffer)) > 0;) fwrite(buffer, 1, got, stdout);
        return 0;
    }
    setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (bind(own, (struct sockaddr *)&address, sizeof address) || listen(own, 9)) return perror("bind"), 1;
    puts("listening");
    for (int client; (client = accept(own, 0, 0)) >= 0; close(client))
        if (read(client, buffer, sizeof buffer) > 0)
            dprintf(client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n%s", words[3]);
}
