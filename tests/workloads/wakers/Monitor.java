/** Readers queue for a monitor that rebuildIndex() holds as it sleeps. writeLog() only sleeps. */
public class Monitor {
    static final Object index = new Object();
    static volatile boolean done;
    static volatile long sum;

    static void pause(int milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void lookUp() {
        synchronized (index) {
            for (int i = 0; i < 1000; i++) {
                sum++;
            }
        }
    }

    static void rebuildIndex() {
        synchronized (index) {
            pause(40);
        }
    }

    static void writeLog() {
        pause(40);
    }

    static class Reader extends Thread {
        @Override
        public void run() {
            while (!done) {
                lookUp();
                pause(2);
            }
        }
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 4; i++) {
            Thread reader = new Reader();
            reader.setName("reader");
            reader.start();
        }
        for (int i = 0; i < 20; i++) {
            rebuildIndex();
            writeLog();
        }
        done = true;
    }
}
